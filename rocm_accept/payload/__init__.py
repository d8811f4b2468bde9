"""The programs that run on the machine under test. They import nothing else of the toolkit."""
