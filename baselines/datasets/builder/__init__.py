"""Builds an emoji prediction task from raw posts, by the procedure of SemEval-2018 Task 2."""
