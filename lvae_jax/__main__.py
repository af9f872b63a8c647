from lvae_jax.cli.main import main

main()
