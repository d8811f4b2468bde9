"""Work with a known answer: seeded inputs, a float64 reference from the CPU, and a comparison of every element."""
