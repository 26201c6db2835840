"""NUMA alignment. These modules are imported only where a policy asks for them."""
