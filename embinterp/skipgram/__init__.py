"""DeepWalk and Node2Vec training."""
