"""The command lines of all three programs refuse a repeated option, and group their help under headings."""

from collections import Counter
from typing import Any

from typer import Option
from typer.core import TyperCommand, TyperOption

from node_daemon.protocol.errors import InputError


def option(heading: str | None, metavar: str | None, summary: str, *flags: str, **settings: Any) -> Any:
    """Declare an option for use in `Annotated`. Unless `flags` are given, it is named after its parameter."""
    return Option(*flags, metavar=metavar, help=summary, rich_help_panel=heading, **settings)


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that takes one value and is given twice. Typer would silently keep the last."""
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                raise InputError(f"{option.opts[0]} is given {times} times, and takes one value here")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List the options under their headings, which Typer does only in its boxed style of help."""
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            heading = "Arguments"
            if isinstance(parameter, TyperOption):
                heading = parameter.rich_help_panel or "Options"
            if entry := parameter.get_help_record(ctx):
                sections.setdefault(heading, []).append(entry)
        for heading, entries in sections.items():
            if entries:
                with formatter.section(heading):
                    formatter.write_dl(entries)
