"""The methods of Wang et al. (2008): PSPUNN and the baselines that it is compared with."""
