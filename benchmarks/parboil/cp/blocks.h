// The launches of the variants with Parboil's structure.
#define CHUNK 4000 // atoms in constant memory for one launch
#define THREADS_X 16
#define THREADS_Y 8
#define POINTS 8 // for each thread, THREADS_X apart; they share the terms in y and z
#define BLOCK_WIDTH (THREADS_X * POINTS)
