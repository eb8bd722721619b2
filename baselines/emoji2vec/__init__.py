"""The emoji2vec system of Eisner et al. 2016, which predicts whether a phrase describes an emoji."""
