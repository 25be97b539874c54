"""The program, with one command for each module of `commands`."""

from embinterp.utils.console import create_program, run_app
from embinterp.utils.registry import import_modules

app = create_program(
    "gnn-explain", "Explain the predictions of PyTorch Geometric models. Try: gnn-explain demo"
)
for _module in import_modules("gnn_explain.cli.commands"):
    app.command()(getattr(_module, _module.__name__.rpartition(".")[2]))


def main() -> None:
    run_app(app)
