"""The autoencoder from input vectors to community dimensions."""
