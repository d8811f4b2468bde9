"""Makes hosts ready: a pure plan from what a host has, carried out by the roles in ansible/."""
