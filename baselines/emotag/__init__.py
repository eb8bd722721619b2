"""Emotion intensity (WASSA-2017), with the EmoTag system of Shoeb et al. 2019."""
