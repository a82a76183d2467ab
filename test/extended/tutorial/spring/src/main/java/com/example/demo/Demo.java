package com.example.demo;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

@SpringBootApplication
public class Demo {
  public static void main(String[] args) {
    SpringApplication.run(Demo.class, args);
  }
}
