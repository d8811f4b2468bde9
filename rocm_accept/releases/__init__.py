"""What AMD has released and what goes with what. Pure, apart from reading the table that ships with the roles."""
