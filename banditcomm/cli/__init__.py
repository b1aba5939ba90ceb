"""The command line. Its modules import the numerical stack only inside a command, so help is instant."""
