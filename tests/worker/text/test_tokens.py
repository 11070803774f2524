import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import reference
from worker.text.tokens import tokenize, tokenize_in_runs

PIECES = [
    *"<>/=!?-:.&#;[]()\"' \n\0ax1Zç\u0303\u00adß字ア👍\U0002f800",
    *["<p>", "</p>", "<a href=x>", "<br/>", "<!--", "-->", "<script", "</script", "<STYLE>", "</style>", "<script>"],
    *["<!doctype", "<o:p", "[b]", "[/url]", "[color=", "&amp;", "&Atilde;", "&#227", "&#xE3;", "&#x", "99999999"],
    *["http", "HTTPS", "://", "www", "www.", "não", "word", "<nav>", "</nav>", ":D", "<3", ":-", "❤️"],
    *["×", "ÿ", "longer than the block that a search reads at once"],
]
awkward_texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
any_texts = st.text(st.characters(), max_size=60)


def compiled_words(texts):
    tokens = tokenize(texts)
    return [tokens.hashes[tokens.starts[at] : tokens.starts[at + 1]].tolist() for at in range(len(tokens))]


def reference_words(texts):
    return [[reference.word_hash(word) for word in reference.words(text)] for text in texts]


@settings(max_examples=1000)
@given(st.lists(awkward_texts | any_texts, max_size=5))
def test_the_compiled_pass_agrees_with_the_reference(texts):
    assert compiled_words(texts) == reference_words(texts)


def test_every_code_point_folds_as_in_the_reference():
    texts = [f"a{chr(code_point)}b" for code_point in [*range(0x20100), 0xE0001, 0x10FFFF]]
    texts += [f"{start}{chr(code_point)}.b" for start in ("", "www", " www") for code_point in range(0x100)]
    assert compiled_words(texts) == reference_words(texts)


@pytest.mark.parametrize("text", ["", "a", "a b c", "字字字", "a字a字a", "a&#23383;a", "a<", "!?!", "a!a!", ":):("])
def test_the_densest_texts_fit_their_buffer(text):
    assert compiled_words([text] * 50) == reference_words([text] * 50)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("NÃO gostei, é PÉSSIMO!", "nao gostei e pessimo !"),
        ("bom:) ;-) mau :( :'( 👍🏽 :D :Deus?", "bom 🙂 🙂 mau 🙁 🙁 👍 🙂 d deus ?"),
        ("inflac\u0327a\u0303o finan\u00adceiro", "inflacao financeiro"),
        ("Straße ﬁnal 𝐛𝐨𝐥𝐝 Windows™", "strasse final bold windows"),
        ("didn’t didn't", "didn t didn t"),
        ("今天 ok", "今 天 ok"),
        ('<div class="post"><p>N&atilde;o t&#233;m</p><p>j&#xE1;</p></div>', "nao tem ja"),
        ("<style>a { b: c }</style>x<script>if (a < b) go()</script><!-- <p>no</p> -->y", "x y"),
        ("use the <script> tag here", "use the tag here"),
        ("[b]bom[/b] [color=red]dia[/color] [sic]", "bom dia sic"),
        ("see [this](https://example.org/a?b=1) or www.example.org/c now", "see this or now"),
        ("a < b, I <3 you, <user@example.org>", "a b i ❤ 3 you user example org"),
        ("x <y and z> w, AT&T <open", "x y and z w at t open"),
    ],
)
def test_text_reads_as_its_words(text, words):
    assert compiled_words([text]) == [[reference.word_hash(word) for word in words.split()]]


@pytest.mark.parametrize("opener", ["<", "<a ", "<!--", "<script>", "[url=", "&a", "&#1", "a", "http:", "<a-"])
def test_millions_of_unclosed_openers_do_not_take_quadratic_time(opener):
    # Quadratic work on this much would run into the suite's time limit.
    assert compiled_words([opener * 2_000_000 + " end"])[0][-1] == reference.word_hash("end")


def test_runs_cover_every_text_once_and_in_order():
    texts = ["word " * size for size in (0, 0, 300_000, 1, 90_000, 90_000, 0)]
    runs = list(tokenize_in_runs(texts))
    assert len(runs) > 1
    assert [text for stretch, _ in runs for text in texts[stretch]] == texts
    assert [len(tokens.hashes) for _, tokens in runs] == [len(" ".join(texts[at]).split()) for at, _ in runs]
