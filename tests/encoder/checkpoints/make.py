"""Write a tiny random checkpoint of each family, with the states that `transformers` computes.

python tests/encoder/checkpoints/make.py  # needs torch and transformers
"""

from pathlib import Path

import numpy as np
import torch
import transformers

N_PIECES = 164  # As many as `tiny.py` has, whose vocabulary the test adds.

for kind in ("bert", "distilbert", "electra", "roberta", "xlm-roberta"):
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    sizes |= {"hidden_dim" if kind == "distilbert" else "intermediate_size": 48}
    sizes |= {"embedding_size": 16} if kind == "electra" else {}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=N_PIECES, max_position_embeddings=64, initializer_range=0.15, **sizes
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForTokenClassification.from_config(config).eval()
    pieces = np.random.default_rng(0).integers(4, N_PIECES, 40)
    with torch.no_grad():
        for name, values in model.named_parameters():  # They start as 0 and 1, which hides slips.
            if "bias" in name or "norm" in name.lower():
                values += 0.1 * torch.randn_like(values)
        states = model(torch.tensor(pieces)[None], output_hidden_states=True).hidden_states
    model.save_pretrained(folder := Path(__file__).with_name(kind))
    np.savez(folder / "reference.npz", pieces=pieces, states=torch.cat(states).numpy())
