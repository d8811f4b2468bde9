"""Plans, their execution, the evidence that they leave and its judgement."""
