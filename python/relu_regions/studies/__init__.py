"""Experiments built on the public interface, with the data and the training loop that they share."""
