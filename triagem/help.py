"""A command's `--help`: its arguments, its options under headings, and an example."""

from typing import Any

from typer.core import TyperCommand


class GroupedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        from schemas.options import Group  # `triagem --help` should not wait for pydantic.

        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in ["Arguments", *Group]}
        parameters: list[Any] = self.get_params(ctx)
        for parameter in parameters:
            if parameter.param_type_name == "argument":
                sections["Arguments"].append((parameter.metavar, parameter.help))
            else:
                sections[parameter.rich_help_panel or Group.MAIN].append(parameter.get_help_record(ctx))
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        """The epilog is an example. It is not wrapped, so that it can be copied."""
        formatter.write(f"\nExample:\n  {self.epilog}\n")
