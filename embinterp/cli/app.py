"""The list of commands. Each imports the library inside its function, so that help is instant."""

from embinterp.utils.console import create_program, run_app
from embinterp.utils.registry import import_modules

app = create_program("embinterp", "Node embeddings whose dimensions are communities. Try: embinterp fit cora")
for _module in sorted(
    import_modules("embinterp.cli.commands"), key=lambda module: not module.__name__.endswith(".fit")
):
    app.add_typer(_module.commands)


def main() -> None:
    run_app(app)
