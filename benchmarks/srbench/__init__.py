"""Both tracks of SRBench (La Cava et al. 2021): the Feynman equations, and black-box tables."""
