import pytest
import spacy

from tests.conftest import ROOT


@pytest.mark.parametrize("config", ["joint", "stack"])
def test_factory_defaults_are_the_shipped_configs(trained, config):
    shipped, plain = spacy.load(trained(config)), spacy.blank("en")
    for name in shipped.pipe_names:
        plain.add_pipe(name)
    assert plain.config["components"] == shipped.config["components"]


# encoder.cfg would download its encoder, so tests/encoder runs it with a tiny one.
@pytest.mark.parametrize(
    "config", sorted({path.stem for path in ROOT.glob("configs/*.cfg")} - {"encoder"})
)
def test_every_shipped_config_saves_a_trained_model(trained, config):
    assert spacy.load(trained(config)).meta["performance"]["ents_f"] > 0.3
