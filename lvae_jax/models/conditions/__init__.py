"""What an autoencoder is given beside a sentence, or learns to say: words' tags, or a prompt."""
