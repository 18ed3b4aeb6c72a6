"""Great Expectations, MLflow and Feast."""
