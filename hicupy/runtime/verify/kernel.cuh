// What checks/ puts into a kernel. Those that take a pointer give it back.
#pragma once

#include "hicupy_device.cuh"
#include "kernel.h"

namespace hicupy::check {

template <class T> HICUPY_HELPER T *part(T *pointer, int site, int use, int where, long offset, unsigned long bytes)
{
    const unsigned long address = (unsigned long)pointer + offset;
    const auto &unchecked = hicupy_unchecked[site % HICUPY_CACHED_SITES];
    if (address - unchecked.begin >= unchecked.bytes)
        hicupy_check_access(site, (hicupy_action)use, where, (void *)address, bytes);
    return pointer;
}

template <class T> HICUPY_HELPER T *access(T *pointer, int site, int use, int where)
{
    return part(pointer, site, use, where, 0, sizeof(T));
}

template <class T> HICUPY_HELPER T *range(T *pointer, int site, int use, int where, unsigned long bytes)
{
    if (bytes) hicupy_check_access(site, (hicupy_action)use, where, pointer, bytes);
    hicupy_unchecked[site % HICUPY_CACHED_SITES].bytes = 0;
    return pointer;
}

template <class T, class U> HICUPY_HELPER void move(T *in_tile, U *in_array, int site, int use, int where, int checked)
{
    hicupy_check_move(site, (hicupy_action)use, where, checked, (void *)in_tile, (void *)in_array, sizeof(T));
}

// For each dimension: the origin, the extent and the capacity.
template <class T, class... Longs> static void open(T *storage, int number, Longs... dimensions)
{
    const long given[] = {dimensions..., 0};
    hicupy_tile tile = {(char *)storage, sizeof(T), sizeof...(Longs) / 3};
    for (int d = 0; d < tile.rank; d++)
        tile.origin[d] = given[3 * d], tile.extent[d] = given[3 * d + 1], tile.capacity[d] = given[3 * d + 2];
    hicupy_check_tile(number, &tile);
}

template <class T, class... Longs> HICUPY_HELPER T *element(T *storage, int site, int number, Longs... subscripts)
{
    const hicupy_tile &tile = hicupy_tiles[number];
    long place = 0;
    int d = 0;
    bool inside = true;
    ((inside &= (unsigned long)(subscripts - tile.origin[d]) < (unsigned long)tile.extent[d],
      place = place * tile.capacity[d] + subscripts - tile.origin[d], d++), ...);
    if (inside) return storage + place;
    const long given[] = {subscripts..., 0};
    hicupy_check_outside_tile(site, number, given);
}

}  // namespace hicupy::check
