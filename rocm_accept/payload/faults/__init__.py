"""Faults injected beneath an unchanged program, where a bad driver's would be: in the results of operators."""
