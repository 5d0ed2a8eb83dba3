"""Options that several subcommands share."""

from typing import Annotated

import typer

from agent_client.policies.catalog import BUILT_IN
from node_daemon.protocol.errors import InputError

MAZE_HELP = "A file, a generator (dfs:20x20, kruskal:20x20, wilson:20x20) or an example (example:contest)."
POLICY_HELP = f"The routing rule: {', '.join(BUILT_IN)}."

Start = Annotated[
    list[str] | None,
    typer.Option(metavar="PLACE", help="X,Y. Repeat it for several entrances, used in turn."),
]
Goal = Annotated[list[str] | None, typer.Option(metavar="PLACE", help="X,Y. Repeat it for several goals.")]
Loops = Annotated[
    float, typer.Option(metavar="SHARE", help="Share of a generated maze's inner walls to remove.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="Decides a generated maze and the robots' draws.")]
Nodes = Annotated[str, typer.Option(metavar="junctions|cells", help="Where the nodes stand.")]
Params = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="NAME=VALUE", help="A parameter of the policy. Repeatable."),
]
MaxSteps = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="Default: the largest of 200 shortest routes, 4 times all passages and 1000."
    ),
]
SearchAnyway = Annotated[
    bool, typer.Option("--search-anyway", help="Send the robots in even if the goal cannot be reached.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object per line, and nothing else.")]


def parse_numbers(option: str, pairs: list[str] | None) -> dict[str, float]:
    numbers = {}
    for pair in pairs or ():
        name, _, value = pair.partition("=")
        try:
            numbers[name.strip()] = float(value)
        except ValueError:
            raise InputError(f"{option} {pair}: write NAME=NUMBER, with a point for decimals") from None
    return numbers
