"""What an autoencoder does with a tag for each word: it is given them, or learns to say them."""
