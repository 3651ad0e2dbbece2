"""The `lineal` command. It loads the library only once a command runs, so help is instant."""

from lineal.cli.commands import main
