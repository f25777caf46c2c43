import pytest
import tiny_models
from checkpoints import weights
from harness import STORY


@pytest.fixture(scope="session")
def wide(tmp_path_factory):
    """About three million weights in its blocks."""
    return tiny_models.save(tmp_path_factory.mktemp("wide"), "gpt2", hidden_size=256)


@pytest.fixture
def damage(service):
    def run(model, dtype="fp32", **grid):
        """The damaged weights, and the run's `damage` metrics."""
        evaluate = [{"perplexity": {"text": STORY, "max_tokens": 2}}]
        results = service.sweep(
            {"model": model, "dtype": dtype, "grid": grid, "evaluate": evaluate}
        )
        rows = [row for row in results.metrics if row["evaluation"] == "damage" and row["layers"]]
        metrics = {row["metric"]: float(row["value"]) for row in rows}
        return weights(service.checkpoint(rows[0]["run"])), metrics

    return run
