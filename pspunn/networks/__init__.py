"""The methods of Wang et al. (2008): PSPUNN and the baselines that it is compared with.

fitness.py          A particle, its network and its fitness (equations 1, 4, 6 and 9), in NumPy.
search.py           The search: the swarm of optimizers.inertia (equations 2 and 3), or another.
kernel.py           Both of those, compiled; kernel_search.py lays out its arrays.
discrete.py         Hardlim PSO against binary PSO (equations 5, 7 and 8, and Figure 3).
cascade.py          Cascade-Correlation's network, grown by cascade_growth.py with quickprop.py.
mlp.py              A perceptron trained by a swarm, a baseline from outside the paper.
standardisation.py  The inputs of those two.
"""
