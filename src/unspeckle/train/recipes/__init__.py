"""The table of recipes."""

from unspeckle.train.recipe import Recipe
from unspeckle.train.recipes.supervised import Supervised

RECIPES: dict[str, type[Recipe]] = {recipe.name: recipe for recipe in (Supervised,)}
