/* Matrix products. Both factors are first copied to doubles, in panels that are read in order. */
#include <stdlib.h>
#include <string.h>

#include "matrix.h"
#include "threads.h"

/* Fusing a product with a sum is quicker, and rounds no worse. */
#include "fused.h"

/* A tile of the result is as large as stays in the CPU's registers. */
enum { TILE_ROWS = 16, TILE_COLUMNS = 6 };
typedef double Tile[TILE_COLUMNS][TILE_ROWS];

typedef struct {
  const Product *product;
  int64_t row_panels, column_panels, pieces_in_column;
  int64_t first_item, items; /* Those of the batch that the panels hold. */
  double *a, *b;
} Panels;

static int64_t parts_of(int64_t count, int64_t part) {
  return (count + part - 1) / part;
}

/* Copy `width` rows of a factor, whose other dimension is the one that is summed over. */
static void pack(Matrix factor, Block whole, int64_t width, int64_t index, double *panels) {
  int64_t count = parts_of(whole.rows, width);
  int64_t row = index % count * width;
  Block block = {whole.item + index / count, row, 0, MIN(width, whole.rows - row), whole.columns};
  double *panel = panels + index * width * whole.columns;
  if (block.rows < width)
    memset(panel, 0, width * whole.columns * sizeof *panel);
  read_block(&factor, block, panel, width);
}

static void pack_panel(const void *context, size_t index, int) {
  const Panels *panels = context;
  const Product *product = panels->product;
  Block whole = {.item = panels->first_item, .columns = product->k};
  int64_t in_b = (int64_t)index - panels->items * panels->row_panels;
  if (in_b < 0) {
    whole.rows = product->m;
    pack(product->a, whole, TILE_ROWS, (int64_t)index, panels->a);
  } else {
    whole.rows = product->n;
    pack(transposed_if(true, product->b), whole, TILE_COLUMNS, in_b, panels->b);
  }
}

static void multiply(const double *a, const double *b, int64_t depth, Tile tile) {
  enum { WIDTH = 8, PARTS = TILE_ROWS / WIDTH };
  typedef double Part __attribute__((vector_size(WIDTH * sizeof(double)), aligned(8)));
  Part sums[TILE_COLUMNS][PARTS] = {0};
  for (int64_t k = 0; k < depth; k++, a += TILE_ROWS, b += TILE_COLUMNS)
    for (int j = 0; j < TILE_COLUMNS; j++)
      for (int part = 0; part < PARTS; part++)
        sums[j][part] += ((const Part *)a)[part] * b[j];
  for (int j = 0; j < TILE_COLUMNS; j++)
    for (int part = 0; part < PARTS; part++)
      ((Part *)tile[j])[part] = sums[j][part];
}

static double activated(Activation activation, double x) {
  if (activation == GELU)
    return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  return activation == RELU && x < 0 ? 0 : x;
}

static void finish(const Product *product, Block block, Tile tile) {
  Tile c = {0};
  double bias[TILE_ROWS] = {0};
  if (product->beta != 0)
    read_block(&product->c, block, c[0], TILE_ROWS);
  if (product->bias.data)
    read_block(&product->bias, (Block){0, block.row, 0, block.rows, 1}, bias, TILE_ROWS);
  for (int j = 0; j < TILE_COLUMNS; j++)
    for (int i = 0; i < TILE_ROWS; i++)
      tile[j][i] = product->alpha * tile[j][i] + product->beta * c[j][i] + bias[i];
  if (product->activation)
    for (int j = 0; j < TILE_COLUMNS; j++)
      for (int i = 0; i < TILE_ROWS; i++)
        tile[j][i] = activated(product->activation, tile[j][i]);
  write_block(&product->d, block, tile[0], TILE_ROWS);
}

/* Some tiles, one below another. */
static void compute_tiles(const void *context, size_t index, int) {
  const Panels *panels = context;
  const Product *product = panels->product;
  int64_t column_panel = (int64_t)index % panels->column_panels;
  int64_t piece = (int64_t)index / panels->column_panels % panels->pieces_in_column;
  int64_t item = (int64_t)index / panels->column_panels / panels->pieces_in_column;
  int64_t column = column_panel * TILE_COLUMNS;
  const double *b = panels->b + (item * panels->column_panels * TILE_COLUMNS + column) * product->k;
  int64_t each = parts_of(panels->row_panels, panels->pieces_in_column) * TILE_ROWS;
  for (int64_t row = piece * each; row < MIN((piece + 1) * each, product->m); row += TILE_ROWS) {
    const double *a = panels->a + (item * panels->row_panels * TILE_ROWS + row) * product->k;
    Tile tile;
    multiply(a, b, product->k, tile);
    int64_t rows = MIN(TILE_ROWS, product->m - row);
    int64_t columns = MIN(TILE_COLUMNS, product->n - column);
    finish(product, (Block){panels->first_item + item, row, column, rows, columns}, tile);
  }
}

static double *room_for(int64_t values) {
  double *room = malloc(MAX(values, 1) * sizeof *room);
  if (!room)
    stop_broken("this machine has no memory for a matrix product");
  return room;
}

void run_product(const void *arguments) {
  enum { CACHED_VALUES = 1 << 16 }; /* Of `a`. The pieces that use them follow one another. */
  enum { PACKED_VALUES = 1 << 17 }; /* At a time, unless one item of the batch has more. */
  const Product *product = arguments;
  Panels panels = {.product = product,
                   .row_panels = parts_of(product->m, TILE_ROWS),
                   .column_panels = parts_of(product->n, TILE_COLUMNS)};
  int64_t tiles_in_piece = MAX(CACHED_VALUES / TILE_ROWS / MAX(product->k, 1), 1);
  panels.pieces_in_column = parts_of(panels.row_panels, tiles_in_piece);
  int64_t in_a = panels.row_panels * TILE_ROWS * product->k;
  int64_t in_b = panels.column_panels * TILE_COLUMNS * product->k;
  int64_t items_at_once = MAX(MIN(PACKED_VALUES / MAX(in_a + in_b, 1), product->batch), 1);
  panels.a = room_for(items_at_once * in_a);
  panels.b = room_for(items_at_once * in_b);
  for (; panels.first_item < product->batch; panels.first_item += items_at_once) {
    panels.items = MIN(items_at_once, product->batch - panels.first_item);
    in_parallel(panels.items * (panels.row_panels + panels.column_panels), pack_panel, &panels);
    in_parallel(panels.items * panels.pieces_in_column * panels.column_panels, compute_tiles,
                &panels);
  }
  free(panels.a);
  free(panels.b);
}
