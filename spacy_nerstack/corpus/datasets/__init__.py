"""The public corpora: their catalogue, and fetching them."""
