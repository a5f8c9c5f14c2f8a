"""LKJ posteriors by NUTS. The only package that imports PyMC, and only when it must compile."""
