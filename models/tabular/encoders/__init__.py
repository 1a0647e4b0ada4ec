"""How each kind of column becomes a model's inputs. A new kind is one more file in this folder."""
