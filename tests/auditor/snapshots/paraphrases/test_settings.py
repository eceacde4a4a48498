import pytest

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.keys import Paraphrases
from afterdelete.auditor.config.tables import validate


@pytest.fixture
def read(tmp_path):
    return lambda **table: validate(Paraphrases, table, "afterdelete.toml", "paraphrases", tmp_path)


def test_facts_are_not_kept_unless_asked_for(read):
    assert not read().keep_facts


def test_a_folder_beside_the_config_wins_over_a_name_on_the_hub(read, tmp_path):
    assert read(model="models/small", threshold=0.7).model == "models/small"
    (tmp_path / "models/small").mkdir(parents=True)
    assert read(model="models/small", threshold=0.7).model == str(tmp_path / "models/small")


def test_another_model_needs_its_own_threshold(read):
    with pytest.raises(InputError, match="add a threshold"):
        read(model="models/small")


@pytest.mark.parametrize("threshold", [0, 1.1, True, "0.7", float("nan")])
def test_a_threshold_is_a_positive_cosine(read, threshold):
    with pytest.raises(InputError, match=r"paraphrases\.threshold"):
        read(threshold=threshold)
