"""What a host has and how healthy it is: commands, and pure functions of their output."""
