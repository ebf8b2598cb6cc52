"""`python -m pykeen_hyper`, which is what `torchrun -m` needs."""

from .cli import main

main()
