// Start loading the images that wait until they are scrolled to.
() => {
  for (const image of findAll('img[loading="lazy" i]')) image.loading = "eager";
}
