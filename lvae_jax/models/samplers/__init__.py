"""Small networks that draw and move the latents of a frozen autoencoder."""
