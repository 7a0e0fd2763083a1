"""From a batch of tokens to the keys of the sparse features that are active at each."""
