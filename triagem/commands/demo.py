from triagem.demo.tour import run_demo
from triagem.display import print_table, terminal_progress


def command() -> None:
    with terminal_progress() as progress:
        labelled = run_demo(progress)
    print_table(
        ["Post", "Language", "Topic", "Sentiment"],
        (
            [text, event.language.code]
            + [
                f"{answer.labels[0].name} {answer.labels[0].score:.2f}" if answer.labels else answer.status
                for answer in (event.tasks["topic"], event.tasks["sentiment"])
            ]
            for text, event in labelled
        ),
    )
    print("The first of those events, as an indexer reads it:")
    print(labelled[0][1].model_dump_json(exclude_unset=True))
    print("\nThe topic models had eight labelled posts a class, and learnt the rest from the input topic.")
    print("The training sample is small, model-written and model-labelled: it shows the flow, not the accuracy.")
