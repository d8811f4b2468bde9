"""Every layer of the guide's three nets, the solver's update and the device's memory, against known answers."""
