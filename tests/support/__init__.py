"""Builders of test inputs. They follow the specifications, and share no code with the product."""
