"""The code that runs in the training and scoring processes. Only it imports torch and Genesis."""
