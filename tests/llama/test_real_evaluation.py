"""`eval` against a real server. SmolLM2-135M cannot fix code, and the report must say just that."""

import pytest
from evaluation.shop_tasks import edge_task, save_tasks

pytestmark = pytest.mark.llama


def test_a_real_run_completes_and_is_reported_as_what_it_is(repo, user_settings, llama_url):
    save_tasks(repo, edge_task(repo))
    limits = "context_tokens = 2048\nturn_tokens = 100\nmax_steps = 3\ntemperature = 0"
    user_settings(f'[models.local]\nbase_url = "{llama_url}"\nmodel = "smol"\n{limits}\n')

    run = repo.cli("eval", "run", "-k", "1")
    assert run.status == 0, run.err
    print(repo.cli("eval", "report").out)
    (model,) = repo.cli("eval", "report", "--json").json["models"]
    assert (model["model"], model["endpoints"]) == ("smol", [llama_url])
    assert (model["attempts"], model["resolved"], model["infrastructure_failures"]) == (1, 0, 0)
    assert model["input_tokens"] > model["output_tokens"] > 0
    assert model["cost"] is None
