import json

from typer.testing import CliRunner

from gnn_explain.benchmarks import motifs, scan
from gnn_explain.benchmarks.benchmark import Benchmark
from gnn_explain.benchmarks.trials import build_graph_trial
from gnn_explain.cli.app import app


def run_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_scan_keeps_its_most_accurate_models(monkeypatch):
    small = Benchmark(
        prepare=lambda seed, _: build_graph_trial(motifs.ba_2motifs(seed, 40), range(4), seed, epochs=1)
    )
    monkeypatch.setattr(scan, "get_benchmark", lambda _: small)
    accuracies, train = [], scan._train_model

    def record_accuracy(*arguments, **settings):
        model, accuracy = train(*arguments, **settings)
        accuracies.append(accuracy)
        return model, accuracy

    monkeypatch.setattr(scan, "_train_model", record_accuracy)
    result = json.loads(run_command("consistency", "--models", 4, "--methods", "saliency", "--json"))
    assert [model["accuracy"] for model in result["models"]] == sorted(accuracies)[:-3:-1]
    assert len(result["methods"]["saliency"]["by_model"]) == 2


def test_commands_take_a_users_model(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "studied.py").write_text(
        "from gnn_explain.benchmarks import motifs, trials\n"
        "def nodes():\n"
        "    trial = trials.build_node_trial(motifs.generate_ba_community(), [], 0, epochs=1)\n"
        "    return trial.model, trial.data\n"
        "def graphs():\n"
        "    trial = trials.build_graph_trial(motifs.ba_2motifs(0, 10), [], 0, epochs=1)\n"
        "    return trial.model, trial.data\n"
    )
    assert len(json.loads(run_command("concepts", "studied:nodes", "-k", 3, "--json"))["concepts"]) == 3
    assert "Rules for" in run_command("concepts", "studied:graphs", "--neurons")
    assert "raw features" in run_command("privacy", "studied:nodes", "--methods", "saliency", "--pairs", 5)
    generated = json.loads(run_command("generate", "studied:graphs", "--set", "epochs=1", "--json"))
    assert [result["class"] for result in generated] == [0, 1]
