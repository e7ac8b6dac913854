"""The table of recipes."""

from unspeckle.train.recipe import Recipe
from unspeckle.train.recipes.cyclegan import CycleGan
from unspeckle.train.recipes.edge_cgan import EdgeCgan
from unspeckle.train.recipes.hierarchical import Hierarchical
from unspeckle.train.recipes.mini_cgan import MiniCgan
from unspeckle.train.recipes.ot import Transport
from unspeckle.train.recipes.stargan import StarGan
from unspeckle.train.recipes.supervised import Supervised

RECIPES: dict[str, type[Recipe]] = {
    recipe.name: recipe
    for recipe in (Supervised, Transport, CycleGan, StarGan, Hierarchical, EdgeCgan, MiniCgan)
}
