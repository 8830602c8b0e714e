from jaxalg._backend import implementation
