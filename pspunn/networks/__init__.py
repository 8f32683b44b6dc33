"""PSPUNN (Wang et al., 2008), and the networks that it is compared with.

bases.py            What the units raise to powers: inputs on [1, 3], or raw.
fitness.py          A particle, its network and its fitness (equations 1, 4, 6 and 9), in NumPy.
objective.py        That fitness or a user's own, and its gradient.
search.py           The search: the swarm of optimizers.inertia (equations 2 and 3), or another.
kernel.py           The fitness and the swarm, compiled; kernel_search.py lays out its arrays.
gradient.py         The gradient search, on projection.py and its projection_kernel.py.
discrete.py         Hardlim PSO against binary PSO (equations 5, 7 and 8, and Figure 3).
evolution.py        EPUNN, with evolution_kernel.py.
vectors.py          The vector arithmetic of the three kernels.
cascade.py          Cascade-Correlation's network, grown by cascade_growth.py with quickprop.py.
mlp.py              A perceptron trained by a swarm, a baseline from outside the paper.
standardisation.py  The inputs of those two.
"""
