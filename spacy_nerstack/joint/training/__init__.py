"""Learning the factor graph's weights. `trainer.py` holds one training step."""
