"""The contracts: what goes in, what comes out, what is stored and what can be set."""
