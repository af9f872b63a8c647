"""Definition roles (Silva et al. 2016): what each part of a dictionary gloss is for."""
