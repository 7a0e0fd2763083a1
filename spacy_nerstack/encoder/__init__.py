"""A frozen pretrained encoder, and the head that turns its features into emission scores."""
