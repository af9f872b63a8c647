"""The second group of a latent: the encoders that fill it, and the losses that keep it apart."""
